# The stand-ins that scripts/emulated-gpu builds into $(OUT). They compile against NVIDIA's own headers.
CXXFLAGS := -std=c++17 -O2 -g1 -fPIC -pthread -MMD -Wall -Werror -Wno-unknown-pragmas -fno-strict-aliasing \
	-isystem '$(RGAT_CUDA_INCLUDE)'
ifeq ($(SANITIZE),1)
CHECKS := -fsanitize=address,alignment,bounds,shift,integer-divide-by-zero,signed-integer-overflow \
	-fno-sanitize-recover=all --param asan-stack=0
else ifeq ($(SANITIZE),races)
CXXFLAGS += -DCHECK_RACES
KERNEL_CHECKS := -fsanitize=thread --param tsan-instrument-func-entry-exit=0
endif

vpath %.cu ../kernels
KERNELS := $(patsubst %.cu,$(OUT)/kernel-%.o,$(notdir $(wildcard ../kernels/*.cu *.cu)))
DRIVER := $(addprefix $(OUT)/,context.o memory.o stream.o graph.o launch.o threads.o races.o)

all: $(OUT)/libcuda.so.1 $(OUT)/libcublas.so.12 $(OUT)/libnccl.so.2

$(OUT)/libcuda.so.1: $(KERNELS) $(DRIVER)
	$(CXX) -shared -pthread $(CHECKS) -Wl,-Bsymbolic,-soname,$(@F) -o $@ $^

$(OUT)/libcublas.so.12: $(OUT)/cublas.o $(OUT)/libcuda.so.1
	$(CXX) -shared -Wl,-soname,$(@F) -o $@ $^

$(OUT)/libnccl.so.2: $(OUT)/nccl.o $(OUT)/libcuda.so.1
	$(CXX) -shared -pthread -Wl,-Bsymbolic,-soname,$(@F) -o $@ $^

$(OUT)/kernel-%.o: %.cu Makefile
	$(CXX) $(CXXFLAGS) -O1 $(CHECKS) $(KERNEL_CHECKS) -include intrinsics.h -x c++ -c -o $@ $<

$(OUT)/memory.o: CXXFLAGS += $(CHECKS)

$(OUT)/%.o: %.cpp Makefile
	$(CXX) $(CXXFLAGS) -c -o $@ $<

-include $(wildcard $(OUT)/*.d)
