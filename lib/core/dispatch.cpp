// The two functions that Highway's run-time dispatch needs. Its shared library has them too, but spends
// 3 ms calibrating a timer when it loads. On ARM there is one target and no dispatch.
#include <hwy/targets.h>

#if HWY_ARCH_X86
#define _Bool bool  // the next header is written for C
#include <sys/platform/x86.h>

namespace hwy {

int64_t SupportedTargets() {
  const bool avx2 = CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(FMA) &&
                    CPU_FEATURE_ACTIVE(F16C);
  const bool avx3 = avx2 && CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512VL) &&
                    CPU_FEATURE_ACTIVE(AVX512DQ) && CPU_FEATURE_ACTIVE(AVX512BW);
  return HWY_SCALAR | (avx2 ? HWY_AVX2 : 0) | (avx3 ? HWY_AVX3 : 0);
}

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy
#endif
