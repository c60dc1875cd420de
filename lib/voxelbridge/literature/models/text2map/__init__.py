"""Text2Map: kernel ridge regression from a text to principal component scores of maps.

`estimator` holds the model, whose public methods are the only interface for other packages. It
uses `features` (text features and their kernel), `components` (the PCA of maps),
`laterality_prior` (the one anatomical rule), `term_index` (decoding) and `settings`.
"""
