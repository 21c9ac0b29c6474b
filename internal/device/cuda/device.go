//go:build gpu

package cuda

// #include "libraries.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/dustin/go-humanize"
	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/device"
)

// ampere is the first compute capability with bf16 and TF32.
const ampere = 8

// Device is one GPU, used through its primary context.
type Device struct {
	info            device.Info
	identity        Identity
	busID           string
	precision       precision
	tuning          tuning.Values
	handle          cu.Device
	context         cu.CUContext
	multiprocessors int
	modules         map[string]cu.Module
	functions       []cu.Function // by kernel
}

// precision adds cuBLAS's name to a Precision.
type precision struct {
	Precision
	arithmetic C.cublasComputeType_t
}

var arithmetics = map[string]C.cublasComputeType_t{
	"fp32": C.CUBLAS_COMPUTE_32F, "tf32": C.CUBLAS_COMPUTE_32F_FAST_TF32, "bf16": C.CUBLAS_COMPUTE_32F,
}

// UUIDs is Count with the GPUs' identities, in which the MIG instances of one GPU differ. It makes no context.
func UUIDs() ([]string, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	uuids := make([]string, count)
	for ordinal := range uuids {
		handle, err := cu.GetDevice(ordinal)
		if err == nil {
			uuids[ordinal], err = instanceUUID(handle)
		}
		if err != nil {
			return nil, fmt.Errorf("GPU %d: %w", ordinal, err)
		}
	}
	return uuids, nil
}

// instanceUUID is in the form that CUDA_VISIBLE_DEVICES takes. Package cu gives only that of the whole GPU.
func instanceUUID(handle cu.Device) (string, error) {
	whole, err := handle.UUID()
	own := whole
	err = errors.Join(err, driverError(C.cuDeviceGetUuid_v2((*C.CUuuid)(unsafe.Pointer(&own)), C.CUdevice(handle))))
	if own != whole {
		return "MIG-" + own.String(), err
	}
	return "GPU-" + own.String(), err
}

// Open returns a visible GPU, whose products have the precision fp32, tf32 or bf16.
func Open(ordinal int, name string) (device.Device, error) {
	products, err := ParsePrecision(name)
	if err != nil {
		return nil, err
	}
	count, err := Count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, fmt.Errorf("there is no GPU %d, as only %d are visible; see --num_training_procs and CUDA_VISIBLE_DEVICES",
			ordinal, count)
	}
	tuned, err := tuning.Read()
	if err != nil {
		return nil, err
	}
	d := &Device{precision: precision{products, arithmetics[name]}, tuning: tuned, modules: map[string]cu.Module{}}
	if err := d.describe(ordinal); err != nil {
		return nil, fmt.Errorf("GPU %d: %w", ordinal, err)
	}
	d.context, err = d.handle.RetainPrimaryCtx()
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used (%w); nvidia-smi shows whether another process holds it", d.info.Name, err)
	}
	if err := d.inContext(d.loadKernels); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", d.info.Name, err), d.Close())
	}
	return d, nil
}

func (d *Device) describe(ordinal int) (err error) {
	d.handle, err = cu.GetDevice(ordinal)
	if err != nil {
		return err
	}
	attribute := func(which cu.DeviceAttribute) int {
		value, failure := d.handle.Attribute(which)
		err = errors.Join(err, failure)
		return value
	}
	major, minor := attribute(cu.ComputeCapabilityMajor), attribute(cu.ComputeCapabilityMinor)
	d.multiprocessors = attribute(cu.MultiprocessorCount)
	d.busID = fmt.Sprintf("%04x:%02x:%02x.0", attribute(cu.PciDomainID), attribute(cu.PciBusID), attribute(cu.PciDeviceID))
	name, nameErr := d.handle.Name()
	uuid, uuidErr := d.handle.UUID()
	if err := errors.Join(err, nameErr, uuidErr); err != nil {
		return err
	}
	if major < ampere {
		return fmt.Errorf("the %s has compute capability %d.%d, and rgat needs 8.0 (an A100) or later; --cpu_mode trains without it",
			name, major, minor)
	}
	d.identity = Identity{Name: name, UUID: "GPU-" + uuid.String()}
	d.info = device.Info{Name: fmt.Sprintf("cuda:%d (%s)", ordinal, name), Compute: d.precision.operands, Attached: d, Usage: new(device.Usage)}
	return nil
}

// inContext calls work on a thread whose current context is the GPU's. Making it so for each call takes
// far less time than handing the call to a thread of its own.
func (d *Device) inContext(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(d.context); err != nil {
		return err
	}
	return work()
}

// Info implements device.Device.
func (d *Device) Info() device.Info { return d.info }

// Identity implements GPU.
func (d *Device) Identity() Identity { return d.identity }

// Alloc implements device.Device. With unified addressing, pinned memory has one address for the host and every GPU.
func (d *Device) Alloc(where device.Memory, bytes int) (device.Buffer, error) {
	Allocating.RLock()
	defer Allocating.RUnlock()
	var address unsafe.Pointer
	err := d.inContext(func() error {
		if where == device.Pinned {
			return driverError(C.cuMemHostAlloc(&address, C.size_t(max(bytes, 1)), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP))
		}
		local, err := cu.MemAlloc(int64(max(bytes, 1)))
		address = unsafe.Add(nil, local)
		return err
	})
	if err != nil {
		return device.Buffer{}, d.allocationError(where, bytes, err)
	}
	if where == device.Local {
		d.info.Usage.Add(bytes)
	}
	return device.Buffer{Ptr: address, Size: bytes}, nil
}

func (d *Device) allocationError(where device.Memory, bytes int, err error) error {
	need := humanize.IBytes(uint64(bytes))
	if !errors.Is(err, cu.OutOfMemory) {
		return fmt.Errorf("%s: allocating %s: %w", d.info.Name, need, err)
	}
	if where == device.Pinned {
		return fmt.Errorf("the host cannot pin %s more for %s; "+
			"lower --train_batch_size, or use --feature_memory host and --graph_memory host",
			need, d.info.Name)
	}
	free, err := d.Available()
	return errors.Join(err, fmt.Errorf("%s is %w: it needs %s more, and has %s free; lower --train_batch_size or "+
		"--val_batch_size, or free some with --feature_dtype fp8, --feature_memory pinned or --graph_memory pinned",
		d.info.Name, device.ErrOutOfMemory, need, humanize.IBytes(uint64(free))))
}

// Free implements device.Device. It fails only in a broken context, which the queues report.
func (d *Device) Free(b device.Buffer) {
	if b.Ptr == nil {
		return
	}
	Allocating.RLock()
	defer Allocating.RUnlock()
	_ = d.inContext(func() error {
		var kind C.uint
		err := driverError(C.cuPointerGetAttribute(unsafe.Pointer(&kind), C.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, C.CUdeviceptr(address(b))))
		if err != nil {
			return err
		}
		if kind == C.CU_MEMORYTYPE_HOST {
			return cu.MemFreeHost(b.Ptr)
		}
		d.info.Usage.Add(-b.Size)
		return cu.MemFree(address(b))
	})
}

func address(b device.Buffer) cu.DevicePtr { return cu.DevicePtr(b.Ptr) }

// Plan implements device.Device.
func (d *Device) Plan(c device.Convolution) device.Plan { return d.precision.Plan(c) }

// Available implements device.Device.
func (d *Device) Available() (int, error) {
	var free int64
	err := d.inContext(func() (err error) {
		free, _, err = cu.MemInfo()
		return err
	})
	return int(free), err
}

// Close implements device.Device. Closing the last Device of a GPU frees all that it allocated, Pinned memory too.
func (d *Device) Close() error {
	return errors.Join(d.inContext(d.unloadKernels), d.handle.ReleasePrimaryCtx())
}
