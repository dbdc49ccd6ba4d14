target_dep = declare_dependency(
  sources: [files('target.c'), colour_sources], dependencies: [sample_dep, vips_dep])

test('fuzz_replay',
  executable('test_replay', 'test_replay.c', dependencies: [harness_dep, target_dep]),
  env: {'HTJ2K_FUZZ_INPUTS': meson.current_source_dir() / 'crashes'},
  suite: 'conformance', timeout: 900)

# These two are for the script `run` in this folder.
executable('seeds', 'seeds.c', '../support/box_writer.c', dependencies: [encoder_dep, vips_dep],
  build_by_default: false)
if cc.get_id() == 'clang'
  executable('fuzzer', link_args: '-fsanitize=fuzzer', dependencies: target_dep,
    build_by_default: false)
endif
