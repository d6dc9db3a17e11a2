// Changes to optimised IR that keep LLVM's code generator from three slow choices. Its optimiser would undo them.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// A quotient of two variables is taken for one that may trap, and all addresses that are made from it then move back
// into the inner loop.
void hideQuotient(Instruction &division) {
  bool isUnsigned = division.getOpcode() == Instruction::UDiv || division.getOpcode() == Instruction::URem;
  if (!isUnsigned || isa<Constant>(division.getOperand(1)))
    return;
  Value *hidden = IRBuilder<>(division.getNextNode()).CreateFreeze(&division);
  division.replaceUsesWithIf(hidden, [&](Use &use) { return use.getUser() != hidden; });
}

// `a = where(c, b, a)` becomes a masked store, which before AVX-512 takes AMD's processors ten times as long as a
// blend and a plain store. A fence hides the pattern, and makes no code.
void keepPlain(StoreInst &store) {
  auto *choice = dyn_cast<SelectInst>(store.getValueOperand());
  auto *type = choice ? dyn_cast<FixedVectorType>(choice->getType()) : nullptr;
  if (!type || type->getScalarSizeInBits() < 32 || none_of(choice->operands(), IsaPred<LoadInst>))
    return;
  IRBuilder<> builder(&store);
  Type *element = type->getScalarSizeInBits() == 32 ? builder.getFloatTy() : builder.getDoubleTy();
  auto *floats = FixedVectorType::get(element, type->getNumElements());
  store.setOperand(0, builder.CreateArithmeticFence(builder.CreateBitCast(choice, floats), floats));
}

// A mask that a loop carries is packed into the narrowest lanes and widened again, in each iteration. If one
// comparison narrows it, it can stay in the lanes of that comparison.
void widenMask(PHINode &mask) {
  if (!mask.getType()->isVectorTy() || mask.getNumIncomingValues() != 2 ||
      mask.getIncomingBlock(0) == mask.getIncomingBlock(1))
    return;
  for (unsigned back : {0, 1}) {
    Value *next = mask.getIncomingValue(back), *condition;
    if (!match(next, m_c_LogicalAnd(m_Specific(&mask), m_Value(condition))) || !isa<CmpInst>(condition))
      continue;
    unsigned bits = cast<CmpInst>(condition)->getOperand(0)->getType()->getScalarSizeInBits();
    if (bits < 8)
      return;
    Type *lanes = mask.getType()->getWithNewBitWidth(bits);
    IRBuilder<> builder(&mask);
    PHINode *wide = builder.CreatePHI(lanes, 2);
    builder.SetInsertPoint(mask.getIncomingBlock(1 - back)->getTerminator());
    wide->addIncoming(builder.CreateSExt(mask.getIncomingValue(1 - back), lanes), builder.GetInsertBlock());
    builder.SetInsertPoint(cast<Instruction>(next));
    // A lane that has finished may compare poison, which only a `select` would have kept out.
    Value *kept = builder.CreateFreeze(builder.CreateSExt(condition, lanes));
    wide->addIncoming(builder.CreateAnd(wide, kept), mask.getIncomingBlock(back));
    next->replaceAllUsesWith(builder.CreateIsNeg(wide->getIncomingValue(1)));
    builder.SetInsertPoint(mask.getParent()->getFirstInsertionPt());
    mask.replaceAllUsesWith(builder.CreateIsNeg(wide));
    mask.eraseFromParent();
    return;
  }
}

} // namespace

extern "C" void toycTouchUp(Module *module, TargetMachine *machine) {
  const MCSubtargetInfo *processor = machine->getMCSubtargetInfo();
  bool blends =
      machine->getTargetTriple().isX86() && processor->checkFeatures("+avx") && !processor->checkFeatures("+avx512f");
  for (Function &function : *module)
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      hideQuotient(instruction);
      if (auto *store = dyn_cast<StoreInst>(&instruction); store && blends)
        keepPlain(*store);
      else if (auto *phi = dyn_cast<PHINode>(&instruction); phi && blends)
        widenMask(*phi);
    }
}
