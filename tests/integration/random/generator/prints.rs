//! Prints and strings.

use super::Generator;
use super::types::Want;
use toyc::Element;

const TEXTS: [&str; 5] = [r#""""#, r#""plain""#, r#""100% \"é\"\t#""#, r#""two\nlines\\""#, r#""%s %n""#];

impl Generator {
    pub(super) fn print(&mut self) {
        let want = self.want();
        let want = if self.can_afford(100 * want.count()) { want } else { want.shaped(&[]) };
        let (text, value) = (self.string(), self.printable(&want));
        let line = match self.choices.below(4) {
            0 => format!("print({value});"),
            1 => format!("print({text});"),
            2 => format!("println({text}, {value});"),
            _ => {
                let whole = self.choices.pick(&["%d", "%5x", "%-+4i", "%03o"]);
                let real = self.choices.pick(&["%g", "%.17g", "%9.2e", "%+f"]);
                let [a, b] = [Element::I32, Element::F64].map(|it| self.printable(&Want::any(it, &[])));
                format!(r#"printf("{whole} {real} %6.3s|%%\n", {a}, {b}, {text});"#)
            }
        };
        self.line(line);
    }

    /// Adding zero settles the sign of a zero.
    fn printable(&mut self, want: &Want) -> String {
        format!("{}{}", self.expr(want), if want.is_float() { " + 0" } else { "" })
    }

    /// A literal, a choice that is made at run time, or a variable that is assigned and passed on.
    fn string(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.choices.pick(&TEXTS));
        match self.choices.below(3) {
            0 => a.into(),
            1 => format!("if {} {{ {a} }} else {{ {b} }}", self.condition()),
            _ => {
                let (variable, function, condition) = (self.name("s"), self.name("echo"), self.condition());
                self.items.push(format!("def {function}(text: string) {{\n  return text;\n}}\n"));
                self.line(format!("var {variable} = {a};"));
                self.line(format!("if {condition} {{ {variable} = {function}({b}); }}"));
                variable
            }
        }
    }
}
