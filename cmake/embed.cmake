# Appends to `source_list` a generated C file that defines `symbol` as the text of `file`.
function(embed_text symbol file source_list)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  file(CONFIGURE OUTPUT ${generated} CONTENT "const char ${symbol}[] = {${bytes} 0};\n")
  set(${source_list} ${${source_list}} ${generated} PARENT_SCOPE)
endfunction()
