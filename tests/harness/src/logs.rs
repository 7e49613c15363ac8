//! Shows the end of the guard's log when a test panics, whichever assertion it was.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Once;

const LINES: usize = 25;

thread_local! {
    /// Each test has its own thread, so this is the folder of the plane that the failing test used last.
    static IN_USE: RefCell<PathBuf> = const { RefCell::new(PathBuf::new()) };
}

pub(crate) fn read(log: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(log: &Path) -> String {
    let text = read(log);
    let lines: Vec<_> = text.lines().collect();
    let name = log.file_name().unwrap_or_default().display();
    format!("--- the end of {name} ---\n{}", lines[lines.len().saturating_sub(LINES)..].join("\n"))
}

pub(crate) fn show_on_panic(dir: &Path) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            let dir = IN_USE.try_with(|dir| dir.borrow().clone()).unwrap_or_default();
            for file in std::fs::read_dir(dir).into_iter().flatten().flatten() {
                if file.file_name().to_string_lossy().starts_with("guard-") {
                    eprintln!("{}", tail(&file.path()));
                }
            }
        }));
    });
    IN_USE.with_borrow_mut(|current| dir.clone_into(current));
}
