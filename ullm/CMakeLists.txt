# A folder may include only those before it.
add_subdirectory(base)
add_subdirectory(tensor)
add_subdirectory(kernels)
add_subdirectory(text)
add_subdirectory(formats)
add_subdirectory(model)
add_subdirectory(generate)
add_subdirectory(api)
