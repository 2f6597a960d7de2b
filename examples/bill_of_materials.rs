//! How much of each raw part every product needs, through assemblies of any depth.

use std::{path::PathBuf, process::ExitCode};

use flow_core::{clap, prelude::*};

#[derive(clap::Args)]
#[command(about = "How much of each raw part every product needs, through assemblies of any depth.")]
struct Args {
    /// A file with the columns parent, child and qty
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/parts.csv"), hide_default_value = true)]
    input: PathBuf,
}

fn main() -> ExitCode {
    flow_core::job(|args: Args| {
        pipeline! {
            let bom = { from args.input as { parent: String, child: String, qty: Decimal }; };
            from bom;
            anti join above in bom on parent == above.child;
            select { product = parent, part = child, qty };
            recurse {
                join line in bom on part == line.parent;
                select { product, part = line.child, qty = qty * line.qty };
            };
            anti join below in bom on part == below.parent;
            group by product, part { total = sum(qty).normalize() };
            sort product, part;
        }
    })
}
