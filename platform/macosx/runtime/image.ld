/* Lays a program out as three whole-page segments, so that its flat image is the Mach-O file.
   header.S describes them to the kernel, from the symbols set here. */
ENTRY(image_entry)

PHDRS {
  text PT_LOAD FLAGS(5);
  const PT_LOAD FLAGS(4);
  data PT_LOAD FLAGS(6);
  tls PT_TLS;
}

SECTIONS {
  /* Everything below is page zero. Linux would not let the tests' loader map a lower address. */
  . = 0x10000;

  image_text = .;
  .header : { KEEP(*(.macho_header)) } :text
  .text : { *(.text .text.* .sfpr .glink) }

  . = ALIGN(4096);
  image_const = .;
  .rodata : { *(.rodata .rodata.* .sdata2 .sdata2.*) } :const
  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
  .eh_frame_hdr : { image_unwind_index = .; *(.eh_frame_hdr) }
  .eh_frame : { KEEP(*(.eh_frame)) }
  .rela.dyn : { image_ifuncs = .; *(.rela.iplt) image_ifuncs_end = .; *(.rela.*) }

  . = ALIGN(4096);
  image_data = .;
  .tdata : { image_tls = .; *(.tdata .tdata.*) image_tls_zeros = .; } :data :tls
  .tbss : { *(.tbss .tbss.*) } :data :tls
  image_tls_end = ADDR(.tbss) + SIZEOF(.tbss);
  .init_array : {
    image_constructors = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    image_constructors_end = .;
  } :data
  .opd : { *(.opd) }
  .got2 : { *(.got2) }
  .got : ALIGN(256) { *(.got .toc .toc1) }
  /* The kernel does not clear the rest of a page that the file ends in. */
  .data : { *(.data .data.* .sdata .sdata.* .branch_lt) . = ALIGN(4096); }

  image_zeros = .;
  .iplt : { *(.iplt .plt) }
  .bss : { *(.bss .bss.* .sbss .sbss.* .dynbss .dynsbss COMMON) }
  image_end = ALIGN(4096);

  /DISCARD/ : { *(.comment .debug* .gnu.* .note* .PPC.EMB.apuinfo .stapsdt.base) }
}

image_text_size = image_const - image_text;
image_code = ADDR(.text);
image_code_offset = image_code - image_text;
image_code_size = SIZEOF(.text);
image_const_size = image_data - image_const;
image_data_offset = image_data - image_text;
image_data_size = image_end - image_data;
image_data_file_size = image_zeros - image_data;
