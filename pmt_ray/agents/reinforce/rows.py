"""A row of a float32 matrix as one SIMD value, for compiled code.

Numba's own loops keep a running sum in memory. As a value it stays in registers, which is most of the learner's speed.
LLVM maps it to the vectors that the CPU has. Matrices are C-contiguous and WIDTH wide, and no index is checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

WIDTH = 112  # 100 units, and zeros up to a multiple of 16
Matrix = NDArray[np.float32]

# Several vectors, because LLVM takes one apart into scalars if its length is not a power of two.
_LANES = 16
_PARTS = range(WIDTH // _LANES)
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_VECTORS = ir.ArrayType(_VECTOR, len(_PARTS))
_ZERO = ir.Constant(_VECTOR, None)
_CACHE_LINE = 64


def new_matrix(rows: int) -> Matrix:
    """A matrix of zeros, placed in memory so that no vector straddles two cache lines."""
    memory = np.zeros(rows * WIDTH + _CACHE_LINE // 4, np.float32)
    first = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[first : first + rows * WIDTH].reshape(rows, WIDTH)


class _Row(types.Type):
    pass


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Row):
        super().__init__(manager, numba_type, _VECTORS)


_ROW, _MATRIX = _Row("Row"), types.float32[:, ::1]
_instruction: Any = intrinsic  # Callers leave out the first parameter, which mypy cannot know.


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """The signature and the code generator that numba wants of an intrinsic.

    `emit` writes the instructions. It takes a matrix as its address, and takes and gives a row as a list of vectors.
    """

    def generate(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        def unpacked(kind: Any, value: Any) -> Any:
            if kind == _MATRIX:
                return builder.bitcast(context.make_array(kind)(context, builder, value).data, _VECTOR.as_pointer())
            return cgutils.unpack_tuple(builder, value) if kind == _ROW else value

        result = emit(builder, *map(unpacked, signature.args, values))
        if signature.return_type == types.void:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, result) if signature.return_type == _ROW else result

    return signature, generate


def _addresses(builder: Any, matrix: Any, row: Any) -> list[Any]:
    first = builder.gep(matrix, [builder.mul(row, row.type(len(_PARTS)))])
    return [builder.gep(first, [row.type(part)]) for part in _PARTS]


def _call(builder: Any, name: str, operands: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{_LANES}f32")
    return builder.call(function, operands, fastmath=fastmath)


@_instruction
def load(typing: Any, matrix: Any, row: Any) -> Any:
    """matrix[row]"""

    def emit(builder: Any, matrix: Any, row: Any) -> Any:
        return [builder.load(address, align=4) for address in _addresses(builder, matrix, row)]

    return _operation(_ROW(_MATRIX, types.intp), emit)


@_instruction
def store(typing: Any, matrix: Any, row: Any, value: Any) -> Any:
    """matrix[row] = value"""

    def emit(builder: Any, matrix: Any, row: Any, value: Any) -> None:
        for part, address in zip(value, _addresses(builder, matrix, row), strict=True):
            builder.store(part, address, align=4)

    return _operation(types.void(_MATRIX, types.intp, _ROW), emit)


@_instruction
def zero(typing: Any) -> Any:
    return _operation(_ROW(), lambda builder: [_ZERO for _ in _PARTS])


@_instruction
def add_scaled(typing: Any, total: Any, scale: Any, value: Any) -> Any:
    """total + scale · value"""

    def emit(builder: Any, total: Any, scale: Any, value: Any) -> Any:
        first = builder.insert_element(_ZERO, scale, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, _ZERO, ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None))
        return [_call(builder, "fmuladd", [spread, value[part], total[part]]) for part in _PARTS]

    return _operation(_ROW(_ROW, types.float32, _ROW), emit)


@_instruction
def where_positive(typing: Any, gate: Any, value: Any) -> Any:
    """value where gate > 0, and 0 elsewhere"""

    def emit(builder: Any, gate: Any, value: Any) -> Any:
        return [builder.select(builder.fcmp_ordered(">", gate[part], _ZERO), value[part], _ZERO) for part in _PARTS]

    return _operation(_ROW(_ROW, _ROW), emit)


@_instruction
def dot(typing: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        total = _ZERO
        for part in _PARTS:
            total = _call(builder, "fmuladd", [left[part], right[part], total])
        return _call(builder, "vector.reduce.fadd", [ir.FloatType()(-0.0), total], ("reassoc",))

    return _operation(types.float32(_ROW, _ROW), emit)
