sources += files(
  'aipp.cpp',
  'bound.cpp',
  'casts.cpp',
  'choices.cpp',
  'clean.cpp',
  'clip_weights.cpp',
  'convert.cpp',
  'custom_dtypes.cpp',
  'demands.cpp',
  'flow.cpp',
  'fuse.cpp',
  'fuse_heads.cpp',
  'fuse_siblings.cpp',
  'fuse_weights.cpp',
  'gears.cpp',
  'group_chains.cpp',
  'group_vectors.cpp',
  'integer_layers.cpp',
  'layout.cpp',
  'magnitude.cpp',
  'merge_quantizers.cpp',
  'moves.cpp',
  'parts.cpp',
  'passes.cpp',
  'pooled.cpp',
  'ports.cpp',
  'precision.cpp',
  'precision_lists.cpp',
  'ranges.cpp',
  'shuffle.cpp',
  'small_channels.cpp',
  'tied_weights.cpp',
)
subdir('bound')
subdir('ranges')

# The built-in rules, in the order in which they are tried. Each file says which operators its rules cannot
# do without, as in "# Read for graphs with: A|B C" for A or B, and C.
formula_rules = files(
  '../../samples/rules/bmm_tile.rules',
  '../../samples/rules/bmm_to_mul_reduce.rules',
  'rules/gelu.rules',
  'rules/mish.rules',
  'rules/swish.rules',
  'rules/hard_swish.rules',
  'rules/norm.rules',
  'rules/norm_parameters.rules',
  'rules/attention.rules',
  'rules/arithmetic.rules',
)
move_rules = files(
  'rules/product.rules',
  'rules/pool.rules',
)
sources += custom_target('built_in_rules', output: 'built_in_rules.h',
  command: [python, files('embed_rules.py'), '@OUTPUT@', '--formulas', formula_rules, '--moves', move_rules])
