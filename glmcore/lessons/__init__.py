"""Walkthroughs, quizzes, labs and the glossary, as data. The pages that show them are in `glmcore.ui.teaching`."""
