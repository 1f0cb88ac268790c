fn main() -> std::process::ExitCode {
    kst::cli::main()
}
