"""Choose the scaling, the terms and their penalties from the training rows."""
