# A kernel set with its own -m flags must export no code, and hold the instructions that it claims.
if(NOT OBJECTS)
  message(FATAL_ERROR "There are no kernel objects to check")
endif()

foreach(object ${OBJECTS})
  execute_process(COMMAND ${NM} --defined-only --extern-only --demangle ${object}
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" symbols "${symbols}")
  list(FILTER symbols EXCLUDE REGEX "::k[A-Z][A-Za-z0-9]*$|DW.ref|__odr_asan")
  if(symbols)
    message(FATAL_ERROR "${object} exports more than constants: ${symbols}")
  endif()

  if(object MATCHES "(altivec|vsx)\\.cpp")
    set(set ${CMAKE_MATCH_1})
    execute_process(COMMAND ${OBJDUMP} --disassemble -Mpower9 ${object}
                    OUTPUT_VARIABLE code COMMAND_ERROR_IS_FATAL ANY)
    set(found altivec)
    if(code MATCHES "\t(lxv|xv|xx)")
      set(found vsx)
    endif()
    if(NOT found STREQUAL set OR NOT code MATCHES "\tvmsummbm")
      message(FATAL_ERROR "${object} does not hold ${set} code")
    endif()

    # Neither a result nor the cost model shows a prefetch that the compiler has dropped.
    if(set STREQUAL "altivec")
      string(REGEX MATCHALL "MultiplyToken[^\n]*>:\n|\tdcbt" marks "${code}")
      if(NOT marks MATCHES "MultiplyToken" OR "${marks};" MATCHES ">:\n;(MultiplyToken|$)")
        message(FATAL_ERROR "${object} has a product that does not prefetch")
      endif()
    endif()
  endif()
endforeach()
