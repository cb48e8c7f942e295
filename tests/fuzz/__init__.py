"""A seeded mutation fuzzer for the importer and the C-array reader: `PYTHONPATH=tests python -m fuzz --cases N`.

A mutant must be refused, or give C that runs clean under the sanitizers and agrees with the numpy evaluator.
"""
