# Writes text files as the entries of a C++ map from name to content.
#   cmake -DFOLDER=... -DFILES=a,b -DOUTPUT=... -P Embed.cmake
string(REPLACE "," ";" FILES "${FILES}")
set(entries "")
foreach(name IN LISTS FILES)
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
