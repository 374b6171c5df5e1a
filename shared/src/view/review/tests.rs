use super::*;

#[test]
fn stepping_and_paging_show_every_line_and_all_of_one_that_is_taller_than_the_screen() {
    let words = |letter, count| (0..count).map(move |number| format!("{letter}{number:03}."));
    let (short, long): (Vec<String>, Vec<String>) = (words('a', 30).collect(), words('b', 320).collect());
    let patch = format!(
        "--- /dev/null\n+++ b/new\n@@ -0,0 +1,32 @@\n+{}\n+{}\n+end\n",
        short.join("\n+"),
        long.concat()
    );
    for (start, key) in
        [(Key::Home, Key::Down), (Key::Home, Key::PageDown), (Key::End, Key::Up), (Key::End, Key::PageUp)]
    {
        let mut screen = ReviewScreen::new(Address::local("id"));
        screen.show(Review { patch: patch.clone(), ..Review::default() });
        let (mut seen, mut comments) = (String::new(), Comments::default());
        for key in
            [start].into_iter().chain(std::iter::repeat_n(Key::Down, 5)).chain(std::iter::repeat_n(key, 100))
        {
            screen.press(key, &Row::default(), &mut comments);
            seen.extend(screen.body(38, 9, &comments, None).iter().map(|line| line.text()));
        }
        assert_eq!(short.iter().chain(&long).find(|word| !seen.contains(*word)), None);
        assert!(seen.contains("▸   32 +end"));
    }
}
