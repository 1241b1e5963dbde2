# Installs the shells' completion scripts, which the command prints, where each shell looks for them.
function(install_completion share)
  set(shells bash zsh fish)
  set(paths bash-completion/completions/parka zsh/site-functions/_parka fish/vendor_completions.d/parka.fish)
  foreach(shell path IN ZIP_LISTS shells paths)
    get_filename_component(name ${path} NAME)
    get_filename_component(folder ${path} DIRECTORY)
    set(script ${PROJECT_BINARY_DIR}/completion/${name})
    install(CODE "
      file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/completion\")
      execute_process(COMMAND \"$<TARGET_FILE:parka_cli>\" completion ${shell}
        OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${script} DESTINATION ${share}/${folder})
  endforeach()
endfunction()
