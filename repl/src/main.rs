fn main() -> std::process::ExitCode {
    fleetsh::main()
}
