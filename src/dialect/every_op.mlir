toy.func private @pair(%a: tensor<*xf64>) -> (tensor<*xf64>, !toy.struct<>) {
  %none = toy.struct() : () -> !toy.struct<>
  toy.return %a, %none : tensor<*xf64>, !toy.struct<>
}

toy.func @main(%m: tensor<2x3xf64>, %i: tensor<i64>, %flag: tensor<i1>) {
  %any = toy.cast %m : tensor<2x3xf64> to tensor<*xf64>
  %pair:2 = toy.generic_call @pair(%any) : (tensor<*xf64>) -> (tensor<*xf64>, !toy.struct<>)
  %one = toy.constant dense<1.0> : tensor<f64>
  %root = toy.extern_call "cbrt"(%one) : (tensor<f64>) -> tensor<f64>
  toy.extern_call "sync"() : () -> ()
  %text = toy.string "two\0Alines"
  %record = toy.struct_constant [dense<[1, 2]> : tensor<2xui8>, ["s"]] : !toy.struct<tensor<2xui8>, !toy.struct<!toy.string>>
  %bytes = toy.struct_access %record[0] : !toy.struct<tensor<2xui8>, !toy.struct<!toy.string>> -> tensor<2xui8>
  %ids = toy.convert %bytes : tensor<2xui8> to tensor<2xi64>

  %0 = toy.add %m, %one : (tensor<2x3xf64>, tensor<f64>) -> tensor<2x3xf64>
  %1 = toy.sub %0, %m : tensor<2x3xf64>
  %2 = toy.mul %1, %m : tensor<2x3xf64>
  %3 = toy.div %2, %m : tensor<2x3xf64>
  %4 = toy.neg %3 : tensor<2x3xf64>
  %5 = toy.map "lt" %4, %m : (tensor<2x3xf64>, tensor<2x3xf64>) -> tensor<2x3xi1>
  %6 = toy.broadcast(%one : tensor<f64>) to tensor<3xf64>
  %7 = toy.reshape(%m : tensor<2x3xf64>) to tensor<6xf64>
  %8 = toy.transpose(%m : tensor<2x3xf64>) to tensor<3x2xf64>
  %9 = toy.transpose(%m : tensor<2x3xf64>) axes [0, 1] to tensor<2x3xf64>
  %10 = toy.new_axis %6 axis 0 : (tensor<3xf64>) -> tensor<1x3xf64>
  %11 = toy.take %m[%ids] axis 1 : (tensor<2x3xf64>, tensor<2xi64>) -> tensor<2x2xf64>
  %12 = toy.slice %7 to %i step -1 axis 0 : (tensor<6xf64>, tensor<i64>) -> tensor<?xf64>
  %13 = toy.slice %12 from %i step 2 axis 0 {start_from_end} : (tensor<?xf64>, tensor<i64>) -> tensor<?xf64>
  %14 = toy.concat %m, %10 axis 0 : (tensor<2x3xf64>, tensor<1x3xf64>) -> tensor<3x3xf64>
  %15 = toy.reduce "max" %m axes [0] : (tensor<2x3xf64>) -> tensor<3xf64>
  %16 = toy.reduce "sum" %one axes [] : (tensor<f64>) -> tensor<f64>
  %17 = toy.cumsum %m axis 1 : (tensor<2x3xf64>) -> tensor<2x3xf64>
  %18 = toy.matmul %m, %8 : (tensor<2x3xf64>, tensor<3x2xf64>) -> tensor<2x2xf64>
  %19 = toy.generate : tensor<4xi64> {
  ^bb0(%j: tensor<i64>):
    %sum = toy.fold "sum" %i to %j : (tensor<i64>, tensor<i64>) -> tensor<i64> {
    ^bb0(%k: tensor<i64>):
      toy.yield %k : tensor<i64>
    }
    toy.yield %sum : tensor<i64>
  }
  %20 = toy.if %flag : tensor<i1> -> tensor<f64> {
    toy.yield %one : tensor<f64>
  } else {
    toy.yield %root : tensor<f64>
  }

  %v = toy.var "v" parameter 1 = %6 : tensor<3xf64> -> !toy.var<tensor<3xf64>>
  toy.for %i to %i step -2 : tensor<i64>, tensor<i64> {
  ^bb0(%j: tensor<i64>):
    %part = toy.take %v[%ids] axis 0 : (!toy.var<tensor<3xf64>>, tensor<2xi64>) -> !toy.var<tensor<2xf64>>
    toy.assign %part = %one combine "add" : !toy.var<tensor<2xf64>>, tensor<f64>
    toy.yield
  }
  toy.while {
    toy.yield %flag : tensor<i1>
  } do {
    %now = toy.read %v : !toy.var<tensor<3xf64>> -> tensor<3xf64>
    toy.print %one {bare} : tensor<f64>
    toy.print %text : !toy.string
    toy.assert %flag, %text : tensor<i1>
    toy.exit %i : tensor<i64>
    toy.yield
  }
  toy.return
}

toy.func private @lowered() {
  %memory = memref.alloc() : memref<4xi8>
  toy.debug_variable "mask" = %memory {element = "bool"} : memref<4xi8>
  toy.print %memory {element = "u8"} : memref<4xi8>
  %address = toy.string_address "text" : i64
  toy.print_string %address
  toy.fail "%s"(%address)
  toy.exit %address : i64
  toy.return
}
