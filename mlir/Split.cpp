// Cuts an LLVM module in two, so that two threads can optimise it and generate its code.
// src/backend/bridge.rs declares the function.

#include "llvm-c/BitWriter.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// Fewer instructions than this take less time to compile than to hand over.
constexpr unsigned leastWork = 100;
// Both halves get a constant up to this size, so that both can fold loads from it.
constexpr uint64_t mostCopiedBytes = 4096;

struct Group {
  SmallVector<const Function *> functions;
  unsigned instructions = 0;
  bool isExported = false;
};

// Functions that may be inlined into each other stay together.
SmallVector<Group> inliningGroups(const Module &module) {
  EquivalenceClasses<const Function *> classes;
  for (const Function &function : module) {
    if (function.isDeclaration())
      continue;
    classes.insert(&function);
    for (const User *user : function.users()) {
      auto *call = dyn_cast<CallBase>(user);
      if (call && call->getCalledOperand() == &function && !function.hasFnAttribute(Attribute::NoInline))
        classes.unionSets(&function, call->getFunction());
    }
  }
  SmallVector<Group> groups;
  for (const auto *leader : classes) {
    if (!leader->isLeader())
      continue;
    Group &group = groups.emplace_back();
    for (const Function *function : classes.members(*leader)) {
      group.functions.push_back(function);
      group.instructions += function->getInstructionCount();
      group.isExported |= !function->hasLocalLinkage();
    }
  }
  return groups;
}

// The functions to take out. There are none if either half would have too little to do.
SmallPtrSet<const GlobalValue *, 16> chooseHalf(const Module &module) {
  SmallVector<Group> groups = inliningGroups(module);
  stable_sort(groups, [](const Group &a, const Group &b) { return a.instructions > b.instructions; });
  SmallPtrSet<const GlobalValue *, 16> moved;
  unsigned work[2] = {0, 0};
  for (const Group &group : groups) {
    bool moves = work[1] < work[0] && !group.isExported;
    work[moves] += group.instructions;
    if (moves)
      moved.insert_range(group.functions);
  }
  if (std::min(work[0], work[1]) < leastWork)
    moved.clear();
  return moved;
}

bool isSmallConstant(const GlobalValue *value) {
  auto *variable = dyn_cast<GlobalVariable>(value);
  return variable && variable->isConstant() && variable->hasLocalLinkage() &&
         value->getDataLayout().getTypeAllocSize(variable->getValueType()) <= mostCopiedBytes &&
         !variable->getInitializer()->needsRelocation();
}

// Lets `user` reach the local symbols of `owner` that it needs, and lets nobody else.
void share(Module &owner, Module &user) {
  for (GlobalValue &wanted : make_early_inc_range(user.global_values())) {
    GlobalValue *definition = owner.getNamedValue(wanted.getName());
    if (!wanted.isDeclaration() || !definition || !definition->hasLocalLinkage())
      continue;
    if (wanted.use_empty()) {
      wanted.eraseFromParent();
      continue;
    }
    std::string name = "toy.local." + wanted.getName().str();
    for (GlobalValue *value : {&wanted, definition}) {
      value->setName(name);
      value->setLinkage(GlobalValue::ExternalLinkage);
      value->setVisibility(GlobalValue::HiddenVisibility);
    }
  }
}

} // namespace

// Takes about half of the instructions out of `whole`, and gives the bitcode of a module with them.
// Gives null, and changes nothing, if that would save no time.
extern "C" LLVMMemoryBufferRef toycSplitOffHalf(LLVMModuleRef whole) {
  Module &module = *unwrap(whole);
  auto moved = chooseHalf(module);
  if (moved.empty())
    return nullptr;
  ValueToValueMapTy copies;
  auto half = CloneModule(module, copies, [&](const GlobalValue *value) {
    return moved.contains(value) || isSmallConstant(value);
  });
  for (Function &function : module)
    if (moved.contains(&function))
      function.deleteBody();
  share(module, *half);
  share(*half, module);
  // Nothing uses this declaration, and LLVM expects its name to hold a list.
  if (GlobalVariable *destructors = half->getNamedGlobal("llvm.global_dtors"))
    destructors->eraseFromParent();
  return LLVMWriteBitcodeToMemoryBuffer(wrap(half.get()));
}
