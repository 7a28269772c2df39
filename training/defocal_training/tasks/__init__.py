"""One module for each kind of model; a recipe's `task` names it."""
