// Cuts an LLVM module in two, so that two threads can generate its code.
// src/backend/bridge.rs declares the function.

#include "llvm-c/BitWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

// Takes about half of the instructions out of `whole`, and gives the bitcode of a module with them.
extern "C" LLVMMemoryBufferRef toycSplitOffHalf(LLVMModuleRef whole) {
  Module &module = *unwrap(whole);
  SmallVector<std::pair<unsigned, Function *>> functions;
  for (Function &function : module)
    if (function.hasLocalLinkage())
      // Code that is not optimised is generated several times as fast.
      functions.push_back({function.getInstructionCount() * (function.hasOptNone() ? 1 : 3), &function});
  stable_sort(functions, [](auto a, auto b) { return a.first > b.first; });

  SmallPtrSet<const GlobalValue *, 16> moved;
  unsigned work[2] = {0, 0};
  for (auto [cost, function] : functions) {
    bool moves = work[1] < work[0];
    work[moves] += cost;
    if (moves)
      moved.insert(function);
  }

  // The halves must see each other's symbols, and nobody else should.
  for (GlobalValue &value : module.global_values())
    if (value.hasLocalLinkage()) {
      value.setName("toy.local." + value.getName().str());
      value.setLinkage(GlobalValue::ExternalLinkage);
      value.setVisibility(GlobalValue::HiddenVisibility);
    }
  ValueToValueMapTy copies;
  auto half = CloneModule(module, copies, [&](const GlobalValue *value) { return moved.contains(value); });
  // A hidden symbol that is declared but never used would lose its kind, such as thread-local.
  for (GlobalVariable &variable : make_early_inc_range(half->globals()))
    if (variable.use_empty())
      variable.eraseFromParent();
  for (Function &function : module)
    if (moved.contains(&function))
      function.deleteBody();
  return LLVMWriteBitcodeToMemoryBuffer(wrap(half.get()));
}
