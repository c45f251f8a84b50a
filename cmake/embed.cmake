# Sets `result` to the bytes of `file` and a NUL, as the initializer of a char array.
function(read_initializer file result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  set(${result} "{${bytes} 0}" PARENT_SCOPE)
endfunction()

# Appends to `source_list` a generated C file that defines `symbol` as the text of `file`.
function(embed_text symbol file source_list)
  read_initializer(${file} bytes)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  file(CONFIGURE OUTPUT ${generated} CONTENT "const char ${symbol}[] = ${bytes};\n")
  set(${source_list} ${${source_list}} ${generated} PARENT_SCOPE)
endfunction()

# Appends to `source_list` a generated C file that defines the array `<type>s`, which `header`
# declares: {name, data, size} for each web file in `folder`, and then {0}.
function(embed_folder type header folder source_list)
  set(patterns *.html *.css *.js *.json *.svg)
  list(TRANSFORM patterns PREPEND ${folder}/)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${patterns})
  set(entries "")
  foreach(name ${names})
    read_initializer(${folder}/${name} bytes)
    file(SIZE ${folder}/${name} size)
    string(APPEND entries "{\"${name}\", (const char[])${bytes}, ${size}},\n")
  endforeach()
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${type}s.c)
  file(CONFIGURE OUTPUT ${generated}
       CONTENT "#include \"${header}\"\nconst ${type} ${type}s[] = {\n${entries}{0}};\n")
  set(${source_list} ${${source_list}} ${generated} PARENT_SCOPE)
endfunction()
