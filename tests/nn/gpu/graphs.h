/* Graphs that between them use every kernel form of the GPU executor. Sizes are small and odd, so
 * that tiles overhang, and each graph has many outputs, so that one program serves many cases. */
#pragma once

#include "nn/ir/builder.h"

typedef struct {
  GsGraph *graph;
  GRand *random;
} Maker;

typedef void (*MakeFunc) (Maker *maker);

/* Returns the finished graph. */
GsGraph *make_graph (MakeFunc make);

GsNode *make_input (Maker *maker, GsShape shape);
void make_output (Maker *maker, GsNode *node);

/* Of numbers from -@reach to @reach. */
GsNode *make_constant (Maker *maker, GsShape shape, double reach);

/* With random weights that keep the scale of @x, and padding that keeps its size at stride 1. */
GsNode *make_conv (Maker *maker, GsNode *x, int outputs, int kernel, int stride, int groups);

void make_convolutions (Maker *maker);
void make_wide_convolutions (Maker *maker);
void make_matrix_products (Maker *maker);
void make_windows (Maker *maker);
void make_lines (Maker *maker);
void make_rankings (Maker *maker);
void make_moves (Maker *maker);
void make_elementwise (Maker *maker);
void make_mobile_blocks (Maker *maker);
void make_gated_layers (Maker *maker);
void make_patch_convolutions (Maker *maker);
void make_moved_inputs (Maker *maker);
void make_depthwise_layers (Maker *maker);

/* transformers.c. These spell attention out, as exporters do. */
void make_transformer_block (Maker *maker);
void make_masked_attention (Maker *maker);
void make_long_attention (Maker *maker);
void make_pyramid_head (Maker *maker);
