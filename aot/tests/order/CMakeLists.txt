foreach(cpu armv8-a armv8.1-a)
  rvbox_command_test(order-${cpu} litmus ${cpu})
endforeach()
