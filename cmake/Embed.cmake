# Writes text files as the entries of a C++ map from name to content. A file outside the folder is named without
# its own.
#   cmake -DFOLDER=... -DFILES=a,b -DOUTPUT=... -P Embed.cmake
string(REPLACE "," ";" FILES "${FILES}")
set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${path} text)
  file(RELATIVE_PATH name ${FOLDER} ${path})
  string(REGEX REPLACE "^\\.\\..*/" "" name ${name})
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
