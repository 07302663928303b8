"""RareClassifier: a blend of classifiers for a handful of minority rows."""
