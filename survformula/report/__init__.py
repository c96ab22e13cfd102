"""Text in R's layout, HTML and plots."""
