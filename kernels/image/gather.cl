/* Packs a picture whose bytes lie at any strides, which may be negative. */

KERNEL (GROUP, 1)
gather (GLOBAL const uchar *from, long offset, long row_stride, long column_stride,
    long channel_stride, int width, int channels, GLOBAL uchar *to)
{
  const long x = GLOBAL_ID (0), y = GLOBAL_ID (1);

  for (int c = 0; x < width && c < channels; c++)
    to[(y * width + x) * channels + c] =
        from[offset + y * row_stride + x * column_stride + c * channel_stride];
}
