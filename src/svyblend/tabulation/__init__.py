"""Client tables on frozen weights: a topline and a banner book, as a workbook or a page."""
