use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from { x = 1 };
        repeat 3 { derive { y = x * 2 }; };
    };
}
