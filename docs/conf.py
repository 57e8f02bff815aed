"""Settings for Sphinx."""

import skde

project = "skde"
release = skde.__version__
copyright = "2026, the skde developers"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "pydata_sphinx_theme"
html_theme_options = {"header_links_before_dropdown": 4}
myst_heading_anchors = 3
# The two forms of mathematics that GitHub renders too.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]

autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "list"}
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "run_stale_examples": True,
}


def skip_scikit_learn(app, what, name, member, skip, options):
    """Inherited docstrings link to labels that only scikit-learn's manual has."""
    inherited = (getattr(member, "__module__", None) or "").startswith("sklearn")
    return True if inherited or name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learn)
