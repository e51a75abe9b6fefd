"""The Learn pages: walkthroughs, labs, quizzes and the glossary."""
