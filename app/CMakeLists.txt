# The program sees the public header only: src/ is not on its include path.
