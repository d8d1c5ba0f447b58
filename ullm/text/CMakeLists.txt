target_sources(ullm PRIVATE byte_level.cpp chat_layout.cpp chat_template.cpp pair_merger.cpp
                            piece_table.cpp sentencepiece.cpp splitter.cpp text_file.cpp
                            tokenizer.cpp unicode_class.cpp utf8.cpp)
