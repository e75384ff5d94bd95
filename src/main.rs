fn main() -> std::process::ExitCode {
    iotoll::main()
}
