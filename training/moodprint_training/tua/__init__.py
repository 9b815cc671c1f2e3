"""TUA: task-challenging unification and adaptation, the method behind the default speech model."""
