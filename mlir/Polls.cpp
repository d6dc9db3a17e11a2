// Lets long-running code be stopped: it looks at `rt.attention` every few milliseconds or sooner.
// This follows the optimiser, so that it hinders none of it. src/backend/bridge.rs declares the function.
//
//   loop:                loop:
//     ...          =>      if (rt.attention) rt.attend()
//                          ...

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace {

// Work is counted in instructions. This much may pass without a poll.
constexpr double budget = 2e6;
constexpr double unbounded = std::numeric_limits<double>::infinity();
// A recursive function's work is repeated by each of its frames on the way back.
constexpr double recursiveBudget = 1e3;
// An intrinsic may become a call of libm.
constexpr double intrinsicWork = 4, remainderWork = 100;
// A poll would slow an innermost loop with a body as small as this, so that one may do more work without.
constexpr double tightBody = 200, tightBudget = 16 * budget;

// For each function that has been planned, the work that it does outside its polls.
using Works = DenseMap<const Function *, double>;

class Planner {
public:
  Planner(Function &function, const Works &works, double largestBuffer, TargetLibraryInfo &library)
      : function(function), works(works), largestBuffer(largestBuffer), dominators(function), loops(dominators),
        assumptions(function), evolution(function, library, assumptions, dominators, loops) {}

  // The instructions that need a poll before them.
  SmallVector<Instruction *> polled;

  double plan() {
    DenseMap<const Loop *, double> bodyWork; // null stands for the function
    SmallVector<Instruction *> recursions, returns;
    for (BasicBlock &block : function)
      for (Instruction &instruction : block) {
        bodyWork[loops.getLoopFor(&block)] += workOf(instruction);
        if (isRecursion(instruction))
          recursions.push_back(&instruction);
        if (isa<ReturnInst>(instruction))
          returns.push_back(&instruction);
      }
    auto outerFirst = loops.getLoopsInPreorder();
    for (Loop *loop : reverse(outerFirst)) {
      double work = loopWork[loop] = planLoop(*loop, bodyWork[loop]);
      bodyWork[loop->getParentLoop()] += work;
    }
    for (Instruction *call : recursions)
      if (none_of(polled, [&](Instruction *poll) { return poll == call || dominators.dominates(poll, call); }))
        polled.push_back(call);
    double work = bodyWork[nullptr];
    if (work <= (recursions.empty() ? budget : recursiveBudget))
      return work;
    polled.append(returns);
    return 0;
  }

private:
  // Callees are planned first, so one that is not yet is on a cycle.
  bool isRecursion(const Instruction &instruction) const {
    auto *call = dyn_cast<CallBase>(&instruction);
    const Function *callee = call ? call->getCalledFunction() : nullptr;
    return callee && !callee->isDeclaration() && !works.contains(callee);
  }

  double workOf(const Instruction &instruction) const {
    auto *call = dyn_cast<CallBase>(&instruction);
    if (!call)
      return instruction.getOpcode() == Instruction::FRem ? remainderWork : 1;
    if (auto *bulk = dyn_cast<MemIntrinsic>(call))
      return isa<ConstantInt>(bulk->getLength()) ? bulk->getLengthInBytes()->getZExtValue() : unbounded;
    if (isa<IntrinsicInst>(call) || call->doesNotReturn() || isRecursion(*call))
      return intrinsicWork;
    const Function *callee = call->getCalledFunction();
    if (callee && (callee->getName() == "rt.allocate" || callee->getName() == "rt.release"))
      return remainderWork;
    return works.lookup_or(callee, unbounded);
  }

  double mostTrips(Loop &loop) {
    auto *bound = dyn_cast<SCEVConstant>(evolution.getConstantMaxBackedgeTakenCount(&loop));
    double most = bound ? bound->getAPInt().roundToDouble() + 1 : unbounded;
    if (most * tightBody <= budget)
      return most;
    // A loop that steps through memory ends before it leaves its buffer.
    for (BasicBlock *block : loop.blocks())
      if (loops.getLoopFor(block) == &loop && isInEveryIteration(block, loop))
        for (Instruction &instruction : *block)
          if (Value *address = getLoadStorePointerOperand(&instruction))
            if (auto *walk = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(address)); walk && walk->getLoop() == &loop)
              if (const SCEV *step = walk->getStepRecurrence(evolution); evolution.isKnownNonZero(step)) {
                auto *known = dyn_cast<SCEVConstant>(step);
                most = std::min(most, largestBuffer / (known ? known->getAPInt().abs().roundToDouble() : 1) + 1);
              }
    return most;
  }

  double planLoop(Loop &loop, double body) {
    auto total = [trips = mostTrips(loop)](double each) { return each * trips; };
    auto mayGoWithout = [&](double each, bool isInnermost) {
      return total(each) <= budget ||
             (total(each) <= tightBudget && isInnermost && each <= tightBody && !mayStall(loop));
    };
    if (mayGoWithout(body, loop.isInnermost()))
      return total(body);

    // If the work lies in inner loops that an iteration may skip, as in a sieve, it is enough to poll before those.
    SmallVector<Instruction *> entries;
    bool hasOthers = false;
    for (Loop *inner : loop)
      if (BasicBlock *before = inner->getLoopPredecessor(); before && !isInEveryIteration(inner->getHeader(), loop)) {
        // One that has a poll of its own counts as no work.
        if (loopWork[inner] > 0)
          entries.push_back(before->getTerminator());
        body -= loopWork[inner];
      } else {
        hasOthers = true;
      }
    if (!loop.isInnermost() && mayGoWithout(body, !hasOthers)) {
      polled.append(entries);
      return total(body);
    }
    polled.push_back(&*loop.getHeader()->getFirstInsertionPt());
    return 0;
  }

  bool isInEveryIteration(BasicBlock *block, Loop &loop) {
    return loop.getLoopLatch() && dominators.dominates(block, loop.getLoopLatch());
  }

  // Whether the loop's own instructions may take many cycles each: it divides, or loads from scattered places.
  bool mayStall(Loop &loop) {
    auto stalls = [&](Instruction &instruction) {
      if (auto *load = dyn_cast<LoadInst>(&instruction)) {
        const SCEV *address = evolution.getSCEV(load->getPointerOperand());
        return evolution.getLoopDisposition(address, &loop) == ScalarEvolution::LoopVariant;
      }
      return instruction.isIntDivRem() || instruction.getOpcode() == Instruction::FDiv;
    };
    return any_of(loop.blocks(), [&](BasicBlock *block) { return loops.getLoopFor(block) == &loop && any_of(*block, stalls); });
  }

  Function &function;
  const Works &works;
  double largestBuffer;
  DenseMap<const Loop *, double> loopWork;
  DominatorTree dominators;
  LoopInfo loops;
  AssumptionCache assumptions;
  ScalarEvolution evolution;
};

// In bytes, among those that the program makes itself.
double largestOwnBuffer(const Module &module) {
  const DataLayout &layout = module.getDataLayout();
  double largest = 0;
  for (const GlobalVariable &global : module.globals())
    largest = std::max<double>(largest, layout.getTypeAllocSize(global.getValueType()));
  for (const Function &function : module)
    for (const Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallBase>(&instruction);
      if (auto *local = dyn_cast<AllocaInst>(&instruction)) {
        auto bytes = local->getAllocationSize(layout);
        largest = std::max(largest, bytes ? double(*bytes) : unbounded);
      } else if (call && call->getCalledOperand()->getName() == "rt.allocate") {
        auto *bytes = dyn_cast<ConstantInt>(call->getArgOperand(0));
        largest = std::max(largest, bytes ? bytes->getValue().roundToDouble() : unbounded);
      }
    }
  return largest;
}

// Calls `rt.attend` and keeps the integer registers, so that a poll costs its loop none. `PreserveAll`
// would not do: LLVM ends such a function with `vzeroupper`, which clears half of each vector that it kept.
Function *defineRegisterSaver(Module &module, const Function &model) {
  auto *type = FunctionType::get(Type::getVoidTy(module.getContext()), false);
  auto *saver = Function::Create(type, GlobalValue::InternalLinkage, "rt.save_and_attend", module);
  saver->setCallingConv(CallingConv::PreserveMost);
  for (Attribute attribute : model.getAttributes().getFnAttrs())
    if (attribute.isStringAttribute() || attribute.hasAttribute(Attribute::UWTable))
      saver->addFnAttr(attribute);
  saver->addFnAttr(Attribute::Cold);
  IRBuilder<> at(BasicBlock::Create(module.getContext(), "", saver));
  at.CreateCall(module.getOrInsertFunction("rt.attend", type));
  at.CreateRetVoid();
  return saver;
}

} // namespace

// `entry` begins by calling `rt.watch_for_interrupts`, unless the program is sure to be brief.
extern "C" void toycInsertPolls(Module *module, Function *entry, double largestHostsBuffer) {
  double largestBuffer = std::max(largestHostsBuffer, largestOwnBuffer(*module));
  TargetLibraryInfoImpl known(module->getTargetTriple());
  TargetLibraryInfo library(known);
  CallGraph calls(*module);
  Works works;
  SmallVector<Instruction *> polled;
  for (auto cycle = scc_begin(&calls); !cycle.isAtEnd(); ++cycle)
    for (CallGraphNode *node : *cycle)
      if (Function *function = node->getFunction(); function && !function->isDeclaration()) {
        Planner planner(*function, works, largestBuffer, library);
        double work = planner.plan();
        works[function] = work;
        polled.append(planner.polled);
      }
  if (polled.empty())
    return;

  Function *saver = defineRegisterSaver(*module, *entry);
  IRBuilder<> at(&*entry->getEntryBlock().getFirstInsertionPt());
  at.CreateCall(module->getOrInsertFunction("rt.watch_for_interrupts", at.getVoidTy()));
  Constant *attention = module->getOrInsertGlobal("rt.attention", at.getInt32Ty());
  MDNode *unlikely = MDBuilder(module->getContext()).createUnlikelyBranchWeights();
  for (Instruction *next : polled) {
    at.SetInsertPoint(next);
    Value *isWanted = at.CreateIsNotNull(at.CreateLoad(at.getInt32Ty(), attention, /*isVolatile=*/true));
    at.SetInsertPoint(SplitBlockAndInsertIfThen(isWanted, next, /*Unreachable=*/false, unlikely));
    at.CreateCall(saver)->setCallingConv(CallingConv::PreserveMost);
  }
}
