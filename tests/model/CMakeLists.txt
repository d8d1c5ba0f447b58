ullm_add_suite(model)
# The double-precision reference is most of this suite's work.
target_compile_options(model_test PRIVATE -O1)
