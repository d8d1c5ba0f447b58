"""The SHA-256 of what `ullm convert --type` makes from MODEL, written as a llama2.c model.bin.

tests/peers checks that these files hold exactly the blocks that gguf-py's quantiser makes.
"""

from support.model import Model

MODEL = Model(layers=1, tied=False)

DIGESTS = {
    "f32": "244265219ebb2a86ccbb36fc385799bd83676329b1fcd24d85e809757ee160a5",
    "f16": "a1edfc00451dcb2b75f4acbcea121b3dfad033c2fd7610ec2691a9551b8a6eb3",
    "q8_0": "264fb0b7bacc53a93d21d17fef23be218897f4dbc4973d963a027c4cee98c0a8",
    "q4_0": "af72c539ae5042d2b7ebb36d95ff650409d208d2b53a36a1470eecb3328bc95f",
    "q4_1": "e59e828a4aac5feee5869febdc842be5de84813b320e526f0f6fcccb8368cedb",
    "q5_0": "c15b3750800b118dfcb4af7e2ac9cca67c7fd3f02d6ba4738f903046bb3e1e51",
    "q5_1": "b98a66fc3a6dfc328318c97a422bde0d3b248421a4c52109885f8a1184b64b00",
}
