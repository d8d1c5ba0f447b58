# cmake -DSOURCE=FOLDER -DOUTPUT=FILE -P Commit.cmake writes the function that names the source's
# commit. It runs in every build, and leaves the file alone unless the commit has changed.
set(commit "$Format:%h$")  # `git archive` fills this in.
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=7 --exclude=*
                  WORKING_DIRECTORY ${SOURCE} OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit MATCHES "^[0-9a-f]")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
namespace ullm::cli {
const char* Commit() { return "@commit@"; }
}  // namespace ullm::cli
]] @ONLY)
