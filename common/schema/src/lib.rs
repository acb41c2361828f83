//! The tasks, artifacts and models that tagmill's stages hand each other.
