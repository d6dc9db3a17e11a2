// Loads an object into this process with RuntimeDyld, the linker under MLIR's ExecutionEngine. Used
// directly, it leaves nothing behind but the code. src/backend/bridge.rs declares these functions.

#include "mlir/CAPI/Support.h"
#include "llvm/ExecutionEngine/JITEventListener.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/Object/ObjectFile.h"

using namespace llvm;

// Gives null for a name that it does not know.
using Resolve = void *(*)(MlirStringRef name, void *data);

namespace {

// The sections share one reservation. They then lie within the reach of 32-bit offsets, and the JIT
// can run the very instructions that a library would.
struct Image final : SectionMemoryManager {
  Image() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}

  ~Image() override {
    if (debugger)
      debugger->notifyFreeingObject(key());
  }

  // Nothing unwinds through Toy, and each registered table would slow the host's exceptions.
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}

  JITEventListener::ObjectKey key() const { return reinterpret_cast<uintptr_t>(this); }

  JITEventListener *debugger = nullptr;
};

struct Resolver final : LegacyJITSymbolResolver {
  Resolver(Resolve resolve, void *data) : resolve(resolve), data(data) {}

  JITSymbol findSymbol(const std::string &name) override {
    return {reinterpret_cast<uintptr_t>(resolve(wrap(StringRef(name)), data)), JITSymbolFlags::Exported};
  }

  JITSymbol findSymbolInLogicalDylib(const std::string &) override { return nullptr; }

  Resolve resolve;
  void *data;
};

} // namespace

extern "C" {

// Sets `entry` to the address of `entryName`. Gives null after reporting an error.
Image *toycImageLoad(MlirStringRef bytes, MlirStringRef entryName, void **entry, bool notifyDebugger,
                     Resolve resolve, void *resolveData, MlirStringCallback onError, void *errorData) {
  auto fail = [&](StringRef message) {
    onError(wrap(message), errorData);
    return nullptr;
  };
  // The copy is aligned as ELF's headers need.
  auto buffer = MemoryBuffer::getMemBufferCopy(unwrap(bytes));
  auto object = object::ObjectFile::createELFObjectFile(*buffer);
  if (!object)
    return fail(toString(object.takeError()));

  auto image = std::make_unique<Image>();
  Resolver resolver(resolve, resolveData);
  RuntimeDyld linker(*image, resolver);
  auto sections = linker.loadObject(**object);
  if (!linker.hasError())
    linker.resolveRelocations();
  if (linker.hasError())
    return fail(linker.getErrorString());
  if (std::string refusal; image->finalizeMemory(&refusal))
    return fail(refusal);
  *entry = linker.getSymbolLocalAddress(unwrap(entryName));
  if (!*entry)
    return fail("it has no entry");

  if (notifyDebugger) {
    image->debugger = JITEventListener::createGDBRegistrationListener();
    image->debugger->notifyObjectLoaded(image->key(), **object, *sections);
  }
  return image.release();
}

void toycImageDestroy(Image *image) { delete image; }

} // extern "C"
