"""Other loaders doing the ImageNet jobs, each as its documentation advises.

Each file is imported only in the environment of its own requirements, and has a generator
`batches(job)` that yields the size of each batch.
"""
