target_sources(ullm PRIVATE impostors.cpp json.cpp llama2c.cpp load.cpp random_checkpoint.cpp
                            tensors.cpp validate.cpp
                            gguf/container.cpp gguf/metadata.cpp gguf/plan.cpp gguf/read.cpp
                            gguf/vocabulary.cpp gguf/write.cpp
                            huggingface/config.cpp huggingface/folder.cpp
                            huggingface/safetensors.cpp)
add_subdirectory(vocabulary)
