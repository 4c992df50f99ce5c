#!/usr/bin/env bash
# The studies in docs/accuracy.md: benchmarks/accuracy.sh DATA OUT [fundus|mri|ablation]. Each resumes.
set -euo pipefail
data=$1 out=$2
cddsa() { python -m napari_cddsa "$@"; }
imagenet=(--pretrained timm/resnet18.a1_in1k)

fundus() {
  cddsa study "$data/fundus" --out "$out/fundus" "${imagenet[@]}" --steps 1200 --set design.input_size=128 \
    --set output.mirror_average=true
}

mri() {
  cddsa study "$data/glioma" --out "$out/mri" "${imagenet[@]}" --steps 1200 --voxels \
    --structure "FLAIR abnormality" --set spacing_mm=2.2 --set design.input_size=80
}

ablation() {
  one() {
    cddsa study "$data/fundus" --out "$out/ablation/$1" --domain drishti --steps 400 \
      --set design.input_size=64 --set batch_size=12 --set disc_fraction=0.56 "${@:2}"
  }
  robust() { one "$@" --set output.mirror_average=true; }
  for recipe in paper released; do one "$recipe" --recipe "$recipe"; done
  robust robust
  for switch in baseline contrastive consistency gaussian softmax gumbel-soft gumbel-hard unet; do
    robust "$switch" --ablation "$switch"
  done
  robust unet-in-domain --ablation unet --in-domain
  robust robust-imagenet "${imagenet[@]}"
}

for study in ${3:-fundus mri ablation}; do "$study"; done
