"""Translates a C function of counted loops over static arrays to affine MLIR, in the style of Polygeist.

Nothing is optimised: every variable lives in memory, and every mention of one is a load or a store.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pycparser import c_ast

# In the order of C's arithmetic conversions.
ELEMENTS = {"int": "i32", "float": "f32", "double": "f64"}
ARITHMETIC = {"+": ("addi", "addf"), "-": ("subi", "subf"), "*": ("muli", "mulf"), "/": ("divsi", "divf")}
PREDICATES = {"<": ("slt", "olt"), "<=": ("sle", "ole"), ">": ("sgt", "ogt"), ">=": ("sge", "oge"), "==": ("eq", "oeq")}
FUNCTIONS = {"sqrt": ("sqrt", "f64"), "expf": ("exp", "f32"), "powf": ("powf", "f32")}


def unsupported(node: c_ast.Node) -> ValueError:
    return ValueError(f"{node.coord}: cannot translate this {type(node).__name__}")


@dataclass
class Linear:
    """A sum of multiples of loop indices, and a constant."""

    terms: dict[str, int]
    constant: int = 0

    def __add__(self, other: "Linear | int") -> "Linear":
        other = Linear({}, other) if isinstance(other, int) else other
        terms = {name: self.terms.get(name, 0) + other.terms.get(name, 0) for name in self.terms | other.terms}
        return Linear({name: factor for name, factor in terms.items() if factor}, self.constant + other.constant)

    def __mul__(self, factor: int) -> "Linear":
        return Linear({name: own * factor for name, own in self.terms.items()}, self.constant * factor)

    def __sub__(self, other: "Linear") -> "Linear":
        return self + other * -1

    def text(self, sigil: str = "") -> str:
        parts = [
            "-" * (factor < 0) + sigil + name + f" * {abs(factor)}" * (abs(factor) != 1)
            for name, factor in self.terms.items()
        ]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts).replace("+ -", "- ")

    def bound(self) -> str:
        return applied("affine_map", self.terms, f"-> ({self.text()})") if self.terms else self.text()


def applied(kind: str, indices: Iterable[str], body: str) -> str:
    """An affine map or set, with its operands."""
    names = list(dict.fromkeys(indices))
    return f"{kind}<({', '.join(names)}) {body}>({', '.join('%' + name for name in names)})"


@dataclass
class Value:
    name: str
    element: str


@dataclass
class Variable:
    name: str
    element: str
    shape: list[int]

    @property
    def memref(self) -> str:
        return f"memref<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


class Translator:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0
        self.values = 0
        self.scalars: dict[str, Value] = {}
        self.memory: dict[str, Variable] = {}
        self.indices: dict[str, Linear] = {}

    def write(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    def define(self, operation: str, element: str) -> Value:
        value = Value(f"%{self.values}", element)
        self.values += 1
        self.write(f"{value.name} = {operation}")
        return value

    @contextmanager
    def region(self, head: str) -> Iterator[None]:
        self.write(head + " {")
        self.depth += 1
        yield
        self.depth -= 1
        self.write("}")

    def variable(self, declaration: c_ast.Decl) -> Variable:
        shape, declarator = [], declaration.type
        while isinstance(declarator, c_ast.ArrayDecl):
            shape.append(self.linear(declarator.dim).constant)
            declarator = declarator.type
        return Variable(declaration.name, ELEMENTS[declarator.type.names[0]], shape)

    def function(self, definition: c_ast.FuncDef) -> None:
        signature = []
        for parameter in map(self.variable, definition.decl.type.args.params):
            if parameter.shape:
                self.memory[parameter.name] = parameter
            else:
                self.scalars[parameter.name] = Value(f"%{parameter.name}", parameter.element)
            signature.append(f"%{parameter.name}: {parameter.memref if parameter.shape else parameter.element}")
        items = definition.body.block_items
        declared = [self.variable(item) for item in items if isinstance(item, c_ast.Decl) and not item.init]
        with self.region(f"func.func @kernel({', '.join(signature)})"):
            for local in declared:
                self.memory[local.name] = local
                self.write(f"%{local.name} = memref.alloca() : {local.memref}")
                if not local.shape:
                    undefined = self.define(f"llvm.mlir.undef : {local.element}", local.element)
                    self.write(f"affine.store {undefined.name}, %{local.name}[] : {local.memref}")
            for item in items[len(declared) :]:
                self.statement(item)
            self.write("return")

    def statement(self, node: c_ast.Node) -> None:
        match node:
            case c_ast.Compound():
                for item in node.block_items:
                    self.statement(item)
            case c_ast.For():
                self.loop(node)
            case c_ast.If():
                self.branch(node)
            case _:
                self.expression(node)

    def loop(self, node: c_ast.For) -> None:
        (counter,) = node.init.decls
        first, limit = self.linear(counter.init), self.linear(node.cond.right)
        index = Linear({counter.name: 1})
        match node.cond.op, node.next.op:
            case "<", "p++":
                lower, upper = first, limit
            case ">=", "p--":
                # Affine loops only count upwards.
                lower, upper, index = limit, first + 1, first + limit - index
            case _:
                raise unsupported(node)
        self.indices[counter.name] = index
        with self.region(f"affine.for %{counter.name} = {lower.bound()} to {upper.bound()}"):
            self.statement(node.stmt)
        del self.indices[counter.name]

    def branch(self, node: c_ast.If) -> None:
        constraints = self.constraints(node.cond)
        indices = (name for constraint in constraints for name in constraint.terms)
        body = ", ".join(f"{constraint.text()} >= 0" for constraint in constraints)
        with self.region("affine.if " + applied("affine_set", indices, f": ({body})")):
            self.statement(node.iftrue)
        if node.iffalse:
            self.lines.pop()
            with self.region("} else"):
                self.statement(node.iffalse)

    def constraints(self, node: c_ast.Node) -> list[Linear]:
        """What is not negative where a condition on indices holds."""
        match node:
            case c_ast.BinaryOp(op="&&"):
                return self.constraints(node.left) + self.constraints(node.right)
            case c_ast.BinaryOp(op=">="):
                return [self.linear(node.left) - self.linear(node.right)]
            case c_ast.BinaryOp(op="<"):
                return [self.linear(node.right) - self.linear(node.left) + -1]
        raise unsupported(node)

    def linear(self, node: c_ast.Node) -> Linear:
        match node:
            case c_ast.Constant(type="int"):
                return Linear({}, int(node.value))
            case c_ast.ID() if node.name in self.indices:
                return self.indices[node.name]
            case c_ast.BinaryOp(op="+"):
                return self.linear(node.left) + self.linear(node.right)
            case c_ast.BinaryOp(op="-"):
                return self.linear(node.left) - self.linear(node.right)
        raise unsupported(node)

    def place(self, node: c_ast.Node) -> tuple[str, str]:
        """The operands of an access, and its element type."""
        subscripts: list[str] = []
        while isinstance(node, c_ast.ArrayRef):
            subscripts.insert(0, self.linear(node.subscript).text("%"))
            node = node.name
        variable = self.memory[node.name]
        return f"%{variable.name}[{', '.join(subscripts)}] : {variable.memref}", variable.element

    def expression(self, node: c_ast.Node) -> Value | int:
        """An `int` is an integer constant, which takes the type that it meets."""
        match node:
            case c_ast.Constant(type="int"):
                return int(node.value)
            case c_ast.Constant():
                return self.constant(node.value.removesuffix("f"), ELEMENTS[node.type])
            case c_ast.ID() if node.name in self.scalars:
                return self.scalars[node.name]
            case c_ast.ID() | c_ast.ArrayRef():
                place, element = self.place(node)
                return self.define(f"affine.load {place}", element)
            case c_ast.Assignment():
                source = node.rvalue if node.op == "=" else c_ast.BinaryOp(node.op[:-1], node.lvalue, node.rvalue)
                place, element = self.place(node.lvalue)
                value = self.convert(self.expression(source), element)
                self.write(f"affine.store {value.name}, {place}")
                return value
            case c_ast.UnaryOp(op="-") if isinstance(operand := self.expression(node.expr), Value):
                return self.operate("arith.negf", [operand])
            case c_ast.BinaryOp():
                return self.binary(node.op, [self.expression(node.left), self.expression(node.right)])
            case c_ast.TernaryOp():
                condition = self.convert(self.expression(node.cond), "i1")
                choices = self.balance([self.expression(node.iftrue), self.expression(node.iffalse)])
                return self.operate("arith.select", [condition, *choices])
            case c_ast.FuncCall():
                name, element = FUNCTIONS[node.name.name]
                arguments = [self.convert(self.expression(argument), element) for argument in node.args.exprs]
                return self.operate(f"math.{name}", arguments)
        raise unsupported(node)

    def binary(self, operator: str, operands: Sequence[Value | int]) -> Value | int:
        constants = [operand for operand in operands if isinstance(operand, int)]
        if operator == "*" and constants == operands:
            return math.prod(constants)
        values = self.balance(operands)
        is_float = values[0].element != "i32"
        if operator in ARITHMETIC:
            return self.operate(f"arith.{ARITHMETIC[operator][is_float]}", values)
        comparison = "arith.cmpf" if is_float else "arith.cmpi"
        return Value(self.operate(f"{comparison} {PREDICATES[operator][is_float]},", values).name, "i1")

    def operate(self, operation: str, operands: Sequence[Value]) -> Value:
        element = operands[-1].element
        return self.define(f"{operation} {', '.join(operand.name for operand in operands)} : {element}", element)

    def constant(self, digits: str, element: str) -> Value:
        return self.define(f"arith.constant {digits} : {element}", element)

    def balance(self, operands: Sequence[Value | int]) -> list[Value]:
        elements = [operand.element for operand in operands if isinstance(operand, Value)]
        widest = max(elements, key=list(ELEMENTS.values()).index, default="i32")
        return [self.convert(operand, widest) for operand in operands]

    def convert(self, value: Value | int, element: str) -> Value:
        if isinstance(value, int):
            return self.constant(str(value if element == "i32" else float(value)), element)
        if value.element != element:
            raise ValueError(f"cannot convert {value.element} to {element}")
        return value


def translate(definition: c_ast.FuncDef) -> str:
    """The function as `@kernel`. Its variables must be declared first, without initialisers."""
    translator = Translator()
    translator.function(definition)
    return "\n".join(translator.lines) + "\n"
