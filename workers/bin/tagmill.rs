fn main() -> std::process::ExitCode {
    tagmill::main()
}
