# Answers the requests of process.py until the connection ends. It needs only base R.
#
# A request is a list of a task's name and its arguments. A reply is a list of the value, the warnings, the error
# with its calls, and the files and packages that were first used meanwhile. Each is sent after its length.
# The user's script has the global environment, where nothing of this can be seen or masked.
local(envir = new.env(parent = baseenv()), {
  address <- strsplit(Sys.getenv("SIMSTUDY_R"), " ")[[1]]
  Sys.unsetenv("SIMSTUDY_R")
  python <- socketConnection("127.0.0.1", as.integer(address[1]), open = "r+b", blocking = TRUE, timeout = 1e7)
  writeBin(charToRaw(address[2]), python)

  amend <- function(name, change) {
    amended <- change(get(name, baseenv()))
    unlockBinding(name, baseenv())
    assign(name, amended, baseenv())
    lockBinding(name, baseenv())
  }
  amend("closeAllConnections", function(original) function() {
    for (i in seq_len(sink.number())) sink()
    for (i in setdiff(getAllConnections(), c(0:2, python))) close(getConnection(i))
  })

  # source, read.csv, readRDS, load and their kin all open their files with these.
  opened <- new.env()
  files <- NULL
  note_file <- function(path) {
    if (is.character(path) && length(path) == 1L && !is.na(path) && file.exists(path)) {
      path <- normalizePath(path, "/")
      if (is.null(opened[[path]])) {
        opened[[path]] <- TRUE
        libraries <- normalizePath(c(R.home(), .libPaths(), tempdir()), "/", FALSE)
        if (!any(startsWith(path, paste0(libraries, "/")))) files <<- c(files, enc2utf8(path))
      }
    }
  }
  for (name in c("file", "gzfile", "bzfile", "xzfile", "unz")) amend(name, function(original) {
    body(original) <- call("{", as.call(list(note_file, quote(description))), body(original))
    original
  })

  # The version, then when it was built and its code's hash, which tell a package from its reinstallation under that version.
  installation <- function(package) {
    folder <- c(find.package(package, .libPaths(), quiet = TRUE), find.package(package, quiet = TRUE))
    if (!length(folder)) return(NA_character_)
    fields <- read.dcf(file.path(folder[1], "DESCRIPTION"), c("Version", "Built", "Priority"))
    if (package != "base" && fields[3] %in% "base") return("")
    code <- file.path(folder[1], "R", paste0(package, ".rdb"))
    paste(fields[1], fields[2], tools::md5sum(code), "compiled")
  }
  namespaces <- character()
  new_packages <- function() {
    loaded <- loadedNamespaces()
    if (length(loaded) == length(namespaces)) return(NULL)
    found <- vapply(setdiff(loaded, namespaces), installation, "")
    namespaces <<- loadedNamespaces()
    found[!is.na(found) & nzchar(found)]
  }

  # Only vectors and lists, with only the attributes that the other side reads.
  plain <- function(x) {
    if (is.null(x) || (is.double(x) && is.null(attributes(x)))) return(x)
    kept <- list(names = names(x), dim = attr(x, "dim"))
    if (is.list(x)) {
      if (is.data.frame(x)) kept$class <- "data.frame"
      x <- lapply(unclass(x), plain)
    } else if (is.factor(x)) {
      kept[c("levels", "class")] <- list(enc2utf8(levels(x)), class(x))
    } else if (is.character(x)) {
      x <- enc2utf8(x)
    } else if (!typeof(x) %in% c("double", "integer", "logical")) {
      stop("the function returned a ", class(x)[1], ", but must return named lists of numbers", call. = FALSE)
    }
    if (!is.null(kept$names)) kept$names <- enc2utf8(as.character(kept$names))
    if (length(kept$dim) == 1L) kept$dim <- NULL
    attributes(x) <- kept
    x
  }
  seed <- function(state) if (!is.null(state)) assign(".Random.seed", state, globalenv())

  tasks <- list(
    run = function(text, file) {
      set.seed(1)  # what the script itself draws is then alike in every process
      code <- parse(text = text, srcfile = file, keep.source = FALSE, encoding = "UTF-8")
      for (statement in code) eval(statement, globalenv())
    },
    functions = function() {
      Filter(function(name) is.function(globalenv()[[name]]), ls(globalenv(), all.names = TRUE))
    },
    required = function(name) vapply(formals(args(globalenv()[[name]])), identical, NA, quote(expr = )),
    installation = installation,
    random = function(state) {
      seed(state)
      stats::runif(1)
    },
    call = function(state, name, data, given) {
      seed(state)
      parameters <- names(formals(globalenv()[[name]]))
      if ("..." %in% parameters) {
        # Named as missing, or R would take a factor n for the start of a parameter nboot.
        left <- setdiff(if (is.null(data)) parameters else parameters[-1], c("...", names(given)))
        given[left] <- list(quote(expr = ))
        if (!is.null(data)) given[[parameters[1]]] <- quote(data)
      } else if (!is.null(data)) {
        given <- c(quote(data), given)
      }
      eval(as.call(c(globalenv()[[name]], given)), list(data = data), globalenv())
    }
  )

  warned <- failed <- trace <- NULL
  on_warning <- function(condition) {
    if (getOption("warn") < 2) {
      warned <<- unique(c(warned, enc2utf8(conditionMessage(condition))))
      tryInvokeRestart("muffleWarning")
    }
  }
  on_error <- function(condition) {
    calls <- sys.calls()
    ours <- vapply(calls, function(call) !is.language(call[[1]]), NA)
    calls <- vapply(calls[seq_along(calls) > max(0, which(ours)[2], na.rm = TRUE)], deparse, "", nlines = 1)
    trace <<- rev(calls[cumsum(grepl("^(\\.handleSimpleError|\\(?function ?\\(condition)", calls)) == 0])
  }
  on_failure <- function(condition) {
    failed <<- enc2utf8(c(conditionMessage(condition)[1], utils::head(trace, 12)))
    NULL
  }
  while (length(size <- readBin(python, 0L, size = 4L, endian = "little"))) {
    request <- unserialize(readBin(python, raw(), size))
    value <- tryCatch(
      withCallingHandlers(
        plain(do.call(tasks[[request[[1]]]], request[-1])), warning = on_warning, error = on_error
      ),
      error = on_failure
    )
    packages <- new_packages()
    reply <- serialize(list(value, warned, failed, files, packages), NULL, xdr = FALSE, version = 2L)
    writeBin(c(writeBin(length(reply), raw(), endian = "little"), reply), python)
    warned <- failed <- trace <- files <- NULL
  }
})
