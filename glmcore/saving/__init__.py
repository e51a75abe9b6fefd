"""Links and saved analyses, which must stay readable in every later release."""
