"""The dimensions of Parakeet TDT, which its converter and its runtime share."""

MEL_BAND_COUNT = 128
BLOCK_COUNT, WIDTH, HEAD_COUNT, KERNEL_SIZE = 24, 1024, 8, 9
DECODER_WIDTH = 640
