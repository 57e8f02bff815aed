"""Choose a model's scaling, link and terms. ``choose_model`` tells the whole story."""
