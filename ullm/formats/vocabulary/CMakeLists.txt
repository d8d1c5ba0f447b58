target_sources(ullm PRIVATE added_tokens.cpp folder.cpp json_stream.cpp read.cpp text_store.cpp
                            tokenizer_bin.cpp tokenizer_json.cpp tokenizer_model.cpp validate.cpp)
