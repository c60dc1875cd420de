"""The query tool: from a text to an answer, and from a map to terms.

One query, `ask("working memory")`, takes this path:

1. `engine.ask` calls `Librarian.ask` on the shipped model. `Librarian._evaluate_queries` runs
   steps 2 to 4 on a batch of texts.
2. `coverage.validate_query` rejects a text that is empty or too long for the encoder.
3. `Text2Map.predict_with_uncertainty` returns the map, its bootstrap replicates, and its
   closeness to the training titles.
4. `coverage.classify_coverage` gives the `Verdict`, which decides whether the map is withheld.
5. `Librarian.ask_many` (or `Librarian.ask`, for a contrast) divides by the standard error to get
   z, and returns a `result.Answer`.
6. The `Answer` computes its tables on first use: peaks through `clusters.find_clusters`, and
   titles and region names through `metadata.MetadataLookup`.
7. `figures` displays an answer, and `export` writes answers to files.

The reverse direction is `engine.decode`, which calls `decoding.decode_location`.
"""
