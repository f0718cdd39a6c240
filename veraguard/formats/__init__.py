"""Where the text is in each shape of answer, and how checked text goes back."""
